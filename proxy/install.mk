# Installing and packaging. See docs/install.md.
PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
MANDIR ?= $(PREFIX)/share/man
STRIP ?= strip
DEB_MAINTAINER ?= the csimux project

DEB_ROOT = $(BUILD)/deb/debian/csimux
IMAGE_NAME = localhost/csimux:$(VERSION)
STATIC_LDFLAGS = -static-pie -Wl,-z,relro,-z,now,-z,noexecstack,--gc-sections

.PHONY: install uninstall deb static image

install: $(BUILD)/csimux
	install -d "$(DESTDIR)$(BINDIR)" "$(DESTDIR)$(MANDIR)/man1"
	install -m 755 $(BUILD)/csimux certs/csimux-certs "$(DESTDIR)$(BINDIR)"
	install -m 644 docs/csimux.1 "$(DESTDIR)$(MANDIR)/man1"

uninstall:
	rm -f "$(DESTDIR)$(BINDIR)/csimux" "$(DESTDIR)$(BINDIR)/csimux-certs" \
		"$(DESTDIR)$(MANDIR)/man1/csimux.1"

deb:
	$(NEED) $(BUILD_PACKAGES) dpkg-dev
	rm -rf $(BUILD)/deb
	$(SUBMAKE) install DESTDIR=$(DEB_ROOT) BINDIR=/usr/bin MANDIR=/usr/share/man
	$(STRIP) $(DEB_ROOT)/usr/bin/csimux
	gzip -9n $(DEB_ROOT)/usr/share/man/man1/csimux.1
	mkdir -p $(DEB_ROOT)/DEBIAN $(DEB_ROOT)/usr/share/doc/csimux
	cp -R docs/examples $(DEB_ROOT)/usr/share/doc/csimux
	touch $(BUILD)/deb/debian/control # dpkg-shlibdeps wants one, and reads nothing from it
	depends=$$(cd $(BUILD)/deb && dpkg-shlibdeps -O debian/csimux/usr/bin/csimux) && printf '%s\n' \
		'Package: csimux' 'Version: $(VERSION)' "Architecture: $$(dpkg --print-architecture)" \
		'Maintainer: $(DEB_MAINTAINER)' 'Section: admin' 'Priority: optional' \
		"Installed-Size: $$(du -sk $(DEB_ROOT) | cut -f1)" \
		"Depends: $${depends#*=}" 'Recommends: openssl' \
		'Description: high-availability proxy for CSI controller plugins' \
		' Makes several replicas of a CSI controller plugin look like one.' >$(DEB_ROOT)/DEBIAN/control
	chmod -R u=rwX,go=rX $(DEB_ROOT)
	dpkg-deb --root-owner-group --build $(DEB_ROOT) $(BUILD)

static:
	$(NEED) $(BUILD_PACKAGES)
	$(SUBMAKE) BUILD=$(BUILD)/static PKG_CONFIG_FLAGS=--static HARDEN_LDFLAGS='$(STATIC_LDFLAGS) -s' \
		$(BUILD)/static/csimux

# buildah keeps its work under $(BUILD), and needs no daemon and no registry.
image: static
	$(NEED) buildah
	rm -rf $(BUILD)/image $(BUILD)/csimux-image.tar
	mkdir -p $(BUILD)/image/context
	install -m 755 $(BUILD)/static/csimux $(BUILD)/image/context
	buildah --root $(abspath $(BUILD))/image/root --runroot $(abspath $(BUILD))/image/run --storage-driver vfs \
		bud --quiet --isolation chroot --timestamp 0 --file docs/examples/Containerfile \
		--tag oci-archive:$(BUILD)/csimux-image.tar:$(IMAGE_NAME) $(BUILD)/image/context
	rm -rf $(BUILD)/image
