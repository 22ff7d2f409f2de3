PREFIX ?= /usr/local

DEB_PACKAGES := dpkg-dev
# The tests install, pack, and read the manual page.
PACKAGES += $(DEB_PACKAGES) groff-base pkgconf

INSTALLED := $(addprefix $(BUILD)/ckptsim,.1 .pc .schema.json)
# Made by plain make, so that sudo make install writes nothing into the checkout.
all: $(INSTALLED)
TEST_PROGRAMS += $(INSTALLED)

$(BUILD)/ckptsim.1: sim/package/ckptsim.1.in sim/package/manual.sh $(BUILD)/ckptsim
	@sim/package/manual.sh $(BUILD)/ckptsim <$< >$@

$(BUILD)/ckptsim.pc: sim/package/ckptsim.pc.in $(BUILD)/flags
	@sed 's/@VERSION@/$(VERSION)/' $< >$@

$(BUILD)/ckptsim.schema.json: $(BUILD)/ckptsim
	@$< schema >$@

.PHONY: install uninstall deb
install: all
	sim/package/install.sh install '$(DESTDIR)$(PREFIX)' $(BUILD)

uninstall:
	sim/package/install.sh uninstall '$(DESTDIR)$(PREFIX)' $(BUILD)

deb:
	@$(REQUIRE_PACKAGES) $(sort $(BUILD_PACKAGES) $(DEB_PACKAGES))
	@$(MAKE) $(PARALLEL) all
	@sim/package/deb.sh $(BUILD) $(VERSION)
