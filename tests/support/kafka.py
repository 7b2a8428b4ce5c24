"""An independent client of Kafka, to feed Weir and to check what it wrote."""

import os
import select
import signal
import subprocess
from pathlib import Path

from confluent_kafka import Consumer, KafkaError, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from .environment import DEADLINE_SECONDS, ROOT, wait_for


class Topic:
    def __init__(self, brokers, name, partitions=1, **config):
        self.brokers, self.name, self.partitions = brokers, name, partitions
        self.settings = {"bootstrap.servers": brokers, "log_level": 0}
        self.admin = AdminClient(self.settings)
        wanted = NewTopic(name, partitions, 1, config=config)
        self.admin.create_topics([wanted])[name].result(DEADLINE_SECONDS)
        wait_for(lambda: name in self.admin.list_topics(timeout=DEADLINE_SECONDS).topics)
        self._producer = None

    def producer(self, **settings):
        return Producer({**self.settings, "enable.idempotence": True, **settings})

    def send(self, records):
        """Each record is a value, or the keywords of Producer.produce."""
        if self._producer is None:
            self._producer = self.producer()
        for record in records:
            self._producer.produce(
                self.name, **(record if isinstance(record, dict) else {"value": record})
            )
        assert self._producer.flush(DEADLINE_SECONDS) == 0

    def read(self):
        """Every committed message so far."""
        consumer = Consumer(
            {
                **self.settings,
                "group.id": "check",
                "enable.auto.commit": False,
                "enable.partition.eof": True,
                "isolation.level": "read_committed",
                "fetch.wait.max.ms": 10,
            }
        )
        consumer.list_topics(self.name, DEADLINE_SECONDS)
        consumer.assign([TopicPartition(self.name, p, 0) for p in range(self.partitions)])
        messages, ended = [], set()
        while len(ended) < self.partitions:
            message = consumer.poll(DEADLINE_SECONDS)
            assert message is not None, f"reading {self.name} timed out"
            if not message.error():
                messages.append(message)
            elif message.error().code() == KafkaError._PARTITION_EOF:
                ended.add(message.partition())
        consumer.close()
        return messages

    def await_messages(self, count):
        """A commit becomes visible a moment after it returns."""
        return wait_for(
            lambda: len(found := self.read()) >= count and found, f"{count} in {self.name}"
        )

    def values(self, count):
        return [message.value() for message in self.await_messages(count)]


class PrivateBroker:
    """A broker for one test, so that restarting it troubles no other."""

    def __init__(self, folder):
        self.env = {**os.environ, "WEIR_SERVICE_DIR": str(folder)}
        self.properties = folder / "kafka/server.properties"
        self.pid_file, self.again = folder / "kafka/pid", None
        self.address = self.service("start").split()[-1]

    def service(self, action):
        command = [ROOT / "scripts/service", action, "kafka"]
        return subprocess.check_output(command, env=self.env, text=True)

    def restart(self, settings=None):
        pid = int(self.pid_file.read_text())
        line = Path(f"/proc/{pid}/cmdline")
        words = line.read_text().split("\0")[:-1]
        ended = os.pidfd_open(pid)
        os.kill(pid, signal.SIGKILL)
        select.select([ended], [], [])
        os.close(ended)
        for name, value in {"broker.session.timeout.ms": 6000, **(settings or {})}.items():
            words += ["--override", f"{name}={value}"]
        self.again = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        self.pid_file.write_text(str(self.again.pid))

    def close(self):
        self.service("stop")
        if self.again:
            self.again.wait()
