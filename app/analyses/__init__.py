"""Analyses for ecologists: a file or stored checklists in, plain results, tables and plots out."""
