BUILD_PACKAGES += libseccomp-dev libpcre2-dev
LIBS += -lseccomp -lpcre2-8
