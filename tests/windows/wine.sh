#!/usr/bin/env bash
# Runs a Windows program in the set-up that windows.mk makes:  wine.sh FOLDER PROGRAM [ARGUMENT...]
set -o pipefail
folder=$1
shift
# Wine's folder holds a link to /. The dot keeps setuptools' search for packages from following it.
export WINEPREFIX=$folder/.wine WINEDEBUG=-all
# NumPy needs Microsoft's C runtime, which comes with Python. The rest would fetch .NET and a
# browser, add entries to the desktop's menus, and wait in a debugger after a crash.
export WINEDLLOVERRIDES='ucrtbase=n,b;mscoree,mshtml,winemenubuilder.exe,winedbg.exe='
export WINEPATH=Z:$folder/python/Library/bin PYTHONPATH=Z:$folder/packages
export PYTHONPYCACHEPREFIX=Z:$folder/bytecode PYTHONSAFEPATH=1 # the checkout has no extension for Windows
unset DISPLAY
# Python starts only if its standard streams are pipes.
true | wine "$@" 2>&1 | tr -d '\r'
