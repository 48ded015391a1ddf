"""What can be asked for. Each file is one job: a frozen request that carries its own work."""
