"""How work runs: compilation, threads, sources of rows and devices."""
