#!/bin/sh
MAX_JOBS=2 python setup.py build_ext --inplace
