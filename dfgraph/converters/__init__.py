"""The readers of other frameworks' models, a package each, which build a graph with the `tf` API.

Nothing imports them: each is named by a row of `formats/readers.py`.
"""
