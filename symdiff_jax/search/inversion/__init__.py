"""Annealing in which a step solves for a subtree, by semantic backpropagation.

The operators above a node are inverted, which gives the values that the node should have. A library
of small expressions is searched for the nearest, and the tree's numbers are then refitted.
"""
