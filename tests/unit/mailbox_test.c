#include "runtime/base/buffer.h"
#include "runtime/ipc/mailbox.h"
#include "tests/support/test.h"

TEST(mailbox, messages_come_when_due_and_otherwise_in_the_order_sent)
{
    struct error error;
    struct arena arena = {segment_create(SEGMENT_USUAL, &error)};
    REQUIRE(arena.segment);
    static struct stack mailbox;
    struct outbox outbox = {0};
    struct inbox inbox = {&mailbox};
    const struct {
        const char *body;
        int type;
        int64_t due;
    } sent[] = {
        {"late", 1, 9}, {"second", 1, 5}, {"unwanted", 2, 0}, {"third", 1, 5}, {"first", 1, 3}};
    for (size_t i = 0; i < COUNT_OF(sent); i++) {
        struct message *message =
            outbox_compose(&outbox, &arena, sent[i].body, strlen(sent[i].body) + 1);
        message->type = sent[i].type;
        message->due = sent[i].due;
        stack_push(&mailbox, &message->link);
    }

    int64_t next_due = INT64_MAX;
    struct buffer taken = {0};
    for (struct message *message; (message = inbox_take(&inbox, 1 << 1, 5, &next_due));)
        buffer_printf(&taken, "%s ", message->body);
    EXPECT_TEXT(buffer_text(&taken), "first second third ");
    EXPECT_INT(next_due, 9);
    EXPECT_INT(inbox.waiting.count, 2);

    buffer_free(&taken);
    VEC_FREE(&inbox.waiting);
    VEC_FREE(&outbox.messages);
    segment_destroy(arena.segment);
}
