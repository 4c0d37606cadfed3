"""Opens the pickles of format 1. Nothing else knows their module paths or their shapes.

`modules` lets `pickle.load` find the classes that they name, and the rest rewrite their states.
"""
