"""The model of Eisma, Schoups, Davids and van de Giesen (2023), fitted by variational Bayes."""
