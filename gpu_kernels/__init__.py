"""Support counting and the genetic search, for CPU and CUDA: arrays in, arrays out."""
