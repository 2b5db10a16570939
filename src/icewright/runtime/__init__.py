"""What a run may use: clock, ids, threads, memory and a progress callback."""
