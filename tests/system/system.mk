# Tests of the installed product. SYSTEMD_TESTS picks cases by name, as in SYSTEMD_TESTS=reload.
CI_PACKAGES += git qemu-system-x86 debootstrap e2fsprogs prometheus
TEST_PACKAGES += python3-jsonschema

GUEST_PACKAGES := libuv1 libjansson4 libyaml-0-2 libsqlite3-0 libunistring2 libmicrohttpd12 \
	libncursesw6 libnats3.4 nats-server libpam-systemd man-db jq

.PHONY: test-systemd test-install
test-systemd: deb
	rm -rf $(BUILD)/guest
	cp -R tests/system/guest $(BUILD)/guest
	cp $(DEBS) $(BUILD)/guest
	echo '$(SYSTEMD_TESTS)' >$(BUILD)/guest/selection
	SYSTEMD_VM_PACKAGES='$(GUEST_PACKAGES)' SYSTEMD_VM_TIMEOUT=1200 \
		tests/system/systemd-vm $(BUILD)/guest

test-install:
	tests/system/install/run
