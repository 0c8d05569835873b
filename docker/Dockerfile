# From the root: docker build -f docker/Dockerfile -t unspool .
ARG DEBIAN=debian:12

FROM $DEBIAN AS build
COPY tests/tools/packages.sh /src/tests/tools/
RUN sh /src/tests/tools/packages.sh install build image
COPY . /src
WORKDIR /src
RUN make --silent -j"$(nproc)" programs 'CLI_LIBS=$(UNWIND_LIBS)' && sh docker/gather_image.sh /image

FROM scratch
COPY --from=build /image /
COPY --from=build --chown=7878:7878 /image-data /data
LABEL org.opencontainers.image.title=Unspool org.opencontainers.image.licenses=MIT
ENV PATH=/usr/local/bin:/usr/bin UNSPOOL_DATA=/data UNSPOOL_LISTEN=0.0.0.0:7878
USER 7878:7878
VOLUME /data
EXPOSE 7878
HEALTHCHECK --interval=10s --timeout=5s --start-period=1m \
    CMD ["curl", "--fail", "--silent", "--show-error", "--noproxy", "*", "http://127.0.0.1:7878/healthz"]
ENTRYPOINT ["unspoold"]
