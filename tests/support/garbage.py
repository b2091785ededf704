"""A pytest plugin that spares the garbage collector from going through all that has been imported, again and again."""

import gc

gc.set_threshold(1_000_000)  # this plugin is loaded first, and the imports that follow make little garbage


def pytest_collection_finish():
    gc.freeze()
    gc.set_threshold(10_000)
