FROM python:3.11-slim-bookworm

RUN useradd --create-home --uid 10001 propensa
COPY . /tmp/source
RUN pip install --no-cache-dir --constraint /tmp/source/constraints.txt /tmp/source && rm -r /tmp/source

USER 10001
WORKDIR /home/propensa
ENV XDG_CACHE_HOME=/home/propensa/.cache
# Compile the kernels now, so that no container's first job waits for them. A volume takes the folder's owner.
RUN python -c "from propensa.pipeline.analysis import warm_up; warm_up()" && mkdir -m 700 propensa-data

EXPOSE 8000
CMD ["propensa", "serve", "--host", "0.0.0.0"]
