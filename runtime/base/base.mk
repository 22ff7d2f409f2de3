# A block may belong to a heap of heap.c, which therefore sees every call of free.
LIBS += -Wl,--wrap=free
