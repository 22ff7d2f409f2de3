BUILD_PACKAGES += libisal-dev libprotobuf-c-dev protobuf-c-compiler
LIBS += -lisal -lprotobuf-c

BUILD_PACKAGES += libsnappy-dev
LIBS += -lsnappy

# libhdf5 is loaded when a Keras file is first read, so only the tests need it.
BUILD_PACKAGES += libzstd-dev
PACKAGES += libhdf5-103-1
LIBS += -lzstd

MESSAGES := $(BUILD)/gen/sim/formats/messages.pb-c
GENERATED += $(MESSAGES).h
OBJECTS += $(MESSAGES).o

$(MESSAGES).c $(MESSAGES).h &: sim/formats/messages.proto
	@echo "  PROTO $<"
	@mkdir -p $(BUILD)/gen
	@protoc-c --c_out=$(BUILD)/gen $<

$(MESSAGES).o: $(MESSAGES).c $(BUILD)/flags
	@echo "  CC    $<"
	@$(CC) $(ALL_CFLAGS) -w -c -o $@ $<
