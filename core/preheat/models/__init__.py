"""Finds, downloads, describes and fingerprints models, without loading them."""
