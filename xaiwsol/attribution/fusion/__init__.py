"""Fusion: class evidence from several depths and two views, spread to the places that look alike.

The evidence marks an object's most telling parts, and the network's own features say what else
belongs with them. Every constant was chosen on imagenet-600-resized, with ResNet-50 and DeiT-S.
"""
