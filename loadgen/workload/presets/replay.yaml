# For a trace, which brings its own times, keys and writes. The rate paces one without times.
entities: 100000
