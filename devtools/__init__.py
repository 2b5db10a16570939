"""What the tests and the benchmarks share: the programs that icewright is judged and measured against."""
