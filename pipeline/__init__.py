"""Commands, settings, readers and writers, and the wiring of the Faust apps."""
