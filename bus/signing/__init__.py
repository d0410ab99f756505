"""Merkle trees and signed checkpoints. The server makes them, and any machine can check them."""
