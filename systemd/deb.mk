BUILD_PACKAGES += debhelper
CI_PACKAGES += lintian

# debhelper wants debian/ at the top of a tree, so the packages are built in a copy.
DEB_TREE := $(BUILD)/deb/jobpool
DEBS = $(BUILD)/jobpool_$(VERSION)_*.deb $(BUILD)/jobpool-nats_$(VERSION)_*.deb

.PHONY: deb lint-deb
deb:
	rm -rf $(BUILD)/deb $(BUILD)/jobpool*.deb
	mkdir -p $(DEB_TREE)
	cp -R Makefile CHANGELOG.md config daemon docs proto systemd systemd/debian $(DEB_TREE)
	printf 'jobpool (%s) stable; urgency=medium\n\n  * See changelog.gz.\n\n -- %s  %s\n' $(VERSION) \
		"$$(sed -n 's/^Maintainer: //p' systemd/debian/control)" "$$(date -R)" \
		>$(DEB_TREE)/debian/changelog
	cd $(DEB_TREE) && env -u MAKEFLAGS -u MAKELEVEL -u BUILD -u SANITIZE -u PREFIX -u DESTDIR \
		dpkg-buildpackage --build=binary --no-sign --no-pre-clean --ignore-builtin-builddeps
	mv $(BUILD)/deb/*.deb $(BUILD)

lint-deb: deb
	lintian --fail-on error $(DEBS)
