"""How work runs: compilation, threads, devices, errors and progress."""
