// StreamsCopy.java: an exactly-once copy on Kafka Streams, as a yardstick.
// Each line of input is "BROKERS FROM TO RECORDS [SETTING=VALUE...]", and is answered with the
// seconds from its first record, after the rebalance, to the last commit. One JVM serves all, so it gets warm.
import java.util.Properties;
import java.util.Scanner;
import java.util.concurrent.CountDownLatch;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;

public class StreamsCopy {
    static long committed(Admin admin, String group) throws Exception {
        var offsets = admin.listConsumerGroupOffsets(group).partitionsToOffsetAndMetadata().get();
        return offsets.values().stream().mapToLong(at -> at == null ? 0 : at.offset()).sum();
    }

    static double copy(String[] words) throws Exception {
        String from = words[1], to = words[2];
        int records = Integer.parseInt(words[3]);
        var settings = new Properties();
        settings.put("bootstrap.servers", words[0]);
        settings.put("application.id", to);
        settings.put("processing.guarantee", "exactly_once_v2");
        for (int i = 4; i < words.length; i++)
            settings.put(words[i].split("=")[0], words[i].split("=")[1]);

        var unread = new CountDownLatch(records);
        var builder = new StreamsBuilder();
        builder.stream(from, Consumed.with(Serdes.ByteArray(), Serdes.ByteArray()))
            .peek((key, value) -> unread.countDown())
            .to(to);
        try (var admin = Admin.create(settings);
             var streams = new KafkaStreams(builder.build(), settings)) {
            streams.setStateListener((now, before) -> {
                if (now == KafkaStreams.State.PENDING_ERROR) Runtime.getRuntime().halt(1);
            });
            streams.pause();
            streams.start();
            while (streams.state() != KafkaStreams.State.RUNNING
                   || streams.metadataForLocalThreads().stream().anyMatch(
                       thread -> thread.activeTasks().isEmpty()))
                Thread.sleep(10);
            streams.resume();
            while (unread.getCount() == records) Thread.sleep(1);
            long start = System.nanoTime();
            unread.await();
            while (committed(admin, to) < records) Thread.sleep(5);
            return (System.nanoTime() - start) / 1e9;
        }
    }

    public static void main(String[] arguments) throws Exception {
        for (var lines = new Scanner(System.in); lines.hasNextLine();)
            System.out.println(copy(lines.nextLine().split(" ")));
    }
}
