"""The details of a cache: what it holds, down to its layers."""
