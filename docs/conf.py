"""The site that `make docs` builds from the README, these pages and the docstrings."""

from importlib.metadata import version as installed_version

project = "condens"
author = copyright = "The condens developers"
release = installed_version("condens")

extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinx.ext.mathjax",
    "sphinx-mathjax-offline",
]

# The pages must also read well on a code host, so they use only what both understand.
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3

smartquotes = False  # Quoted options must survive being copied.
default_role = "py:obj"
autodoc_default_options = {
    "members": True,
    "inherited-members": "BaseEstimator,_MetadataRequester,BaseException,tuple",
    "exclude-members": "set_fit_request,set_predict_request,set_score_request",
    "special-members": "__call__",
    "member-order": "bysource",
}
autodoc_typehints = "none"
# Napoleon's own style for attributes drops a trailing underscore, and misreads lists of names.
napoleon_custom_sections = [("Attributes", "params_style")]
napoleon_use_param = napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"condens {release}"
html_show_sourcelink = html_copy_source = False


def hide_made_up_docstrings(app, kind, name, thing, options, lines):
    if lines and lines[0].startswith("Alias for field number"):
        lines.clear()


def setup(app):
    app.connect("autodoc-process-docstring", hide_made_up_docstrings)
