"""Print the kernels that the usual jobs do not reach. It needs a process of its own, with none yet loaded."""

import logging
import pkgutil
import warnings

import disttree
from disttree._native import compile_ahead, jit
from disttree._native.kernel_key import reached_functions
from disttree.compiling.jobs import usual_jobs


def unreached():
    for module in pkgutil.walk_packages(disttree.__path__, "disttree."):
        if (
            "spark" not in module.name and "tables." not in module.name
        ):  # they need extras, and have no kernels
            __import__(module.name)
    reached = {function for each in jit.KERNELS if each.signatures for function in reached_functions(each)}
    return [f"{each.__module__}.{each.__name__}" for each in jit.KERNELS if each.py_func not in reached]


if __name__ == "__main__":
    compile_ahead.MOST_HELPERS = 0
    logging.basicConfig(level=logging.ERROR)
    warnings.simplefilter("ignore")
    for job in usual_jobs(is_thorough=False):
        job()
    print(*unreached())
