# The tests make the kernel refuse io_uring for real.
PACKAGES += libseccomp-dev
$(BUILD)/unit-tests: LIBS += -lseccomp
