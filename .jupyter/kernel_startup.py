"""Each kernel runs this first. After a restart, a lesson's cell then says how to go on."""


def _explain_missing_names() -> None:
    import sys

    def show(*arguments, **options):
        from toolkit.course.tracebacks import show_error

        show_error(*arguments, **options)

    # Python in a terminal runs this file too.
    if (ipython := sys.modules.get("IPython")) and (shell := ipython.get_ipython()):
        shell.set_custom_exc((NameError,), show)


_explain_missing_names()
del _explain_missing_names
