"""The GPU's side of counting and searching. Importing anything here imports `numba.cuda`."""
