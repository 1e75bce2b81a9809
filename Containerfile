# make image builds this. Its context is a folder with the static programs and the CA roots.
FROM scratch
COPY evsnow evsnow-tui /usr/local/bin/
COPY ca-certificates.crt /etc/ssl/certs/
COPY passwd /etc/
# These two are all that is written to, so the root can be read-only. /tmp is for files on their way to an internal stage.
COPY --chown=65532:65532 writable/ /
VOLUME ["/var/lib/evsnow", "/tmp"]
ENV PATH=/usr/local/bin EVSNOW_STATE_DIR=/var/lib/evsnow EVSNOW_CAPTURE_DIR=/var/lib/evsnow/messages
USER 65532:65532
# From here the default file is /config/evsnow.toml, so a command that is run by exec needs no flag.
WORKDIR /
EXPOSE 9464
STOPSIGNAL SIGTERM
ENTRYPOINT ["evsnow"]
CMD ["run", "--log-format", "json", "--metrics-listen", ":9464"]
