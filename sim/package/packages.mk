# make demo, test, check and deb install the Debian packages that they lack. Other targets, and
# these with INSTALL_PACKAGES=no, only name them.
INSTALL_PACKAGES ?= yes
REQUIRE_PACKAGES  = sim/package/packages.sh $(if $(filter yes 1,$(INSTALL_PACKAGES)),install,name)

.PHONY: name-packages build-packages test-packages check-packages
name-packages:
	@sim/package/packages.sh name $(sort $(BUILD_PACKAGES))

build-packages:
	@$(REQUIRE_PACKAGES) $(sort $(BUILD_PACKAGES))

test-packages:
	@$(REQUIRE_PACKAGES) $(sort $(BUILD_PACKAGES) $(PACKAGES))

check-packages:
	@$(REQUIRE_PACKAGES) $(sort $(BUILD_PACKAGES) $(PACKAGES) $(CHECK_PACKAGES))
