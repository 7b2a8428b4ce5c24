/* place.c: choosing a stage's driver. */
#include "connector/topic/place.h"
#include "net/kafka.h"

const struct option_spec topic_place_options[] = {
    {OPTION(struct topic_place, topic, OPTION_TEXT), .required = true, .help = "The topic's name."},
    {0},
};

const struct option_spec kafka_place_options[] = {
    {OPTION(struct topic_place, brokers, OPTION_TEXT), .harmless = true,
     .help = "HOST:PORT, or several with commas. Default: the server's --brokers."},
    {.include = topic_place_options},
    {OPTION(struct topic_place, properties, OPTION_TEXT_MAP), .secret = true, .harmless = true,
     .help = "Settings for librdkafka, such as those for TLS and SASL."},
    {0},
};

bool topic_place_configure(struct topic_place *place, bool is_kafka, struct setup *setup,
                           struct error *err) {
    if (!topic_check_name(place->topic, err)) return doc_place(doc_get(setup->body, "topic"), err);
    if (!kafka_check_properties(place->properties, err)) return false;
    struct topic_target *target = &place->target;
    *target = topic_of(setup->environment, place->topic);
    if (place->brokers)
        *target = (struct topic_target){
            .driver = &kafka_driver, .topic = place->topic, .brokers = place->brokers};
    if (place->properties) target->properties = place->properties;
    if (is_kafka && !target->brokers)
        return doc_error(setup->body, err, "a kafka stage needs \"brokers\"");
    bool is_the_servers = str_equal(str_of(target->brokers), str_of(setup->environment->brokers));
    setup->target = is_the_servers ? arena_printf(setup->arena, "topic:%s", place->topic)
                                   : arena_printf(setup->arena, "topic:%s at %s", place->topic,
                                                  target->brokers);
    setup->local = !target->brokers;
    setup->rewinds = true;
    setup->sends_ahead = target->driver->send_ahead != NULL;
    return true;
}
