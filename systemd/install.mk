BUILD_PACKAGES += scdoc

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
PLUGINDIR ?= $(PREFIX)/lib/jobpool/plugins
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
UNITDIR ?= $(PREFIX)/lib/systemd/system
USERUNITDIR ?= $(DATADIR)/systemd/user
ZSHDIR ?= $(DATADIR)/zsh/site-functions
# Under any other prefix, nothing is written outside it.
SYSCONFDIR ?= $(if $(filter /usr /usr/local,$(PREFIX:/=)),,$(PREFIX))/etc

# libjobpool.a may end up in a shared object, such as a language's extension module.
$(BUILD)/obj/proto/jobpool_client.o: CODE_FLAGS += -fPIC
$(BUILD)/lib/libjobpool.a: $(BUILD)/obj/proto/jobpool_client.o
all: $(BUILD)/lib/libjobpool.a

# $(call each_file,ACTION,NATS) calls ACTION with a mode, a source, a folder and an optional new
# name, for each installed file. Those of jobpool-nats count if NATS is not empty.
define each_file
$(call $(1),755,$(BUILD)/jobpoold,$(BINDIR))
$(call $(1),755,$(BUILD)/jobpool,$(BINDIR))
$(call $(1),644,$(BUILD)/plugins/demo.so,$(PLUGINDIR))
$(call $(1),644,$(BUILD)/lib/libjobpool.a,$(LIBDIR))
$(call $(1),644,proto/jobpool_client.h,$(INCLUDEDIR))
$(call $(1),644,proto/jobpool_plugin.h,$(INCLUDEDIR))
$(call $(1),644,systemd/pkgconfig/jobpool-client.pc.in,$(LIBDIR)/pkgconfig)
$(call $(1),644,systemd/pkgconfig/jobpool-plugin.pc.in,$(LIBDIR)/pkgconfig)
$(call $(1),644,systemd/jobpoold.service.in,$(UNITDIR))
$(call $(1),644,systemd/jobpoold.socket,$(UNITDIR))
$(call $(1),644,systemd/user/jobpoold.service.in,$(USERUNITDIR))
$(call $(1),644,systemd/sysusers.conf,$(PREFIX)/lib/sysusers.d,jobpool.conf)
$(call $(1),644,config/jobpool.schema.json,$(DATADIR)/jobpool)
$(call $(1),644,proto/openrpc.json,$(DATADIR)/jobpool)
$(call $(1),644,daemon/cli/completion/jobpool.bash,$(DATADIR)/bash-completion/completions,jobpool)
$(call $(1),644,daemon/cli/completion/_jobpool,$(ZSHDIR))
$(call $(1),644,daemon/cli/jobpool.1.scd,$(DATADIR)/man/man1)
$(call $(1),644,systemd/man/jobpool.yaml.5.scd,$(DATADIR)/man/man5)
$(call $(1),644,systemd/man/jobpoold.8.scd,$(DATADIR)/man/man8)
$(foreach page,$(wildcard docs/*.md),$(call $(1),644,$(page),$(DATADIR)/doc/jobpool)$(newline))
$(if $(2),$(call $(1),755,$(BUILD)/jobpool-nats,$(BINDIR)))
$(if $(2),$(call $(1),644,daemon/nats/jobpool-nats.service.in,$(UNITDIR)))
$(if $(2),$(call $(1),644,daemon/nats/jobpool-nats.1.scd,$(DATADIR)/man/man1))
endef

define newline


endef

# Templates (.in) and man pages (.scd) are converted on the way, and lose their suffix.
TEMPLATE_VARIABLES := VERSION BINDIR LIBDIR PLUGINDIR INCLUDEDIR SYSCONFDIR
convert.in = sed $(foreach v,$(TEMPLATE_VARIABLES),-e 's|@$(v)@|$($(v))|g')
convert.scd = scdoc
destination = '$(DESTDIR)$(3)/$(or $(4),$(notdir $(patsubst %.scd,%,$(2:.in=))))'
install_file = install -D -m $(1) $(2) $(destination) \
	$(if $(convert$(suffix $(2))),&& $(convert$(suffix $(2))) <$(2) >$(destination))
remove_file = rm -f $(destination)
INSTALLED_CONFIG = '$(DESTDIR)$(SYSCONFDIR)/jobpool/jobpool.yaml'

.PHONY: install uninstall
install: all
	$(call each_file,install_file,$(HAVE_NATS))
	[ -e $(INSTALLED_CONFIG) ] || install -D -m 644 config/jobpool.yaml $(INSTALLED_CONFIG)

# A config that was edited stays, and so do the jobs.
uninstall:
	$(call each_file,remove_file,yes)
	! cmp -s config/jobpool.yaml $(INSTALLED_CONFIG) || rm $(INSTALLED_CONFIG)
	for folder in '$(PREFIX)/lib' '$(DATADIR)' '$(DATADIR)/doc' '$(SYSCONFDIR)'; do \
		folder='$(DESTDIR)'$$folder/jobpool; \
		[ ! -d "$$folder" ] || find "$$folder" -type d -empty -delete; done
