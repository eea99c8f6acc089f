"""What every other package stands on: errors, compilation, threads, memory and progress."""
