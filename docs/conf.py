"""How `make docs` builds the manual. It imports regtune, and needs no network."""

import inspect

import regtune

project = "regtune"
release = regtune.__version__
extensions = ["myst_parser", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
templates_path = ["_templates"]

html_theme = "furo"
html_title = f"regtune {release}"
html_show_copyright = False
html_copy_source = False
html_static_path = ["_static"]
html_css_files = ["wide.css"]

myst_heading_anchors = 3  # The anchors of a git host, so that one link serves both.
smartquotes_action = "D"  # Dashes only: quotes are mostly those of Python strings.
default_role = "py:obj"
autodoc_typehints = "none"  # The docstrings give the types, with their shapes.
# Listed like parameters, attributes keep their final underscore and may share an entry.
napoleon_custom_sections = [("Attributes", "params_style")]
napoleon_use_param = False
napoleon_use_rtype = False


def heading_for(name):
    """Where the reference lists an exported name."""
    exported = getattr(regtune, name)
    if not inspect.isclass(exported):
        return "Functions"
    if not hasattr(exported, "fit"):
        return "Results and warnings"
    return "Tuned twins" if name.endswith("CV") else "Estimators"


headings = {name: heading_for(name) for name in regtune.__all__ if name != "plot"}
autosummary_context = {"headings": headings}
autosummary_ignore_module_all = False
# Some file systems would take this page for that of `stability`.
autosummary_filename_map = {"regtune.Stability": "regtune.Stability-class"}


def skip_what_scikit_learn_documents(app, what, name, member, skip, options):
    return skip or str(getattr(member, "__module__", "")).startswith("sklearn.")


def setup(app):
    app.connect("autodoc-skip-member", skip_what_scikit_learn_documents)
