"""The figures of docs/benchmarks/checklists.md."""
