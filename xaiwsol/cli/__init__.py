"""The command line: options in, one public call, output out."""
