"""What dagctl asks of the machine: the time, who owns a file, and its limits."""
