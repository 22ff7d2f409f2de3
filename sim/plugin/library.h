#pragma once

/* The main function of a shared library's host: serves it as a command would serve itself. */
int library_serve(const char *path);
