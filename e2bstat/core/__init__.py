"""Numerics: arrays in, arrays out. Nothing here validates, prints, warns or imports torch."""
