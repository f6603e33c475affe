package shadow

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/shadowd/shadowd/shadow/api"
)

const maxSenderText = 200

func parseSender(batch *Batch, line []byte) error {
	var parsed struct {
		api.Sender
		SentAt  json.RawMessage `json:"sent_at"`
		Through json.RawMessage `json:"through"`
	}
	if err := json.Unmarshal(line, &parsed); err != nil {
		if wrongType, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			path := strings.TrimPrefix(wrongType.Field, "Sender.")
			name, _, _ := strings.Cut(path, ".")
			return fmt.Errorf("%s of the sender line has the wrong type", name)
		}
		return errors.New("the sender line is not standard JSON")
	}
	sender := &parsed.Sender
	switch {
	case batch.Sender != nil:
		return errors.New("a batch has one sender line")
	case sender.Sender == "" || len(sender.Sender) > maxSenderText || len(sender.Revision) > maxSenderText:
		return fmt.Errorf("sender is required, and it and revision are at most %d bytes", maxSenderText)
	case sender.Seq < 1 || sender.Seq > 1<<53:
		return errors.New("seq counts batches from 1")
	case sender.Lost < 0:
		return errors.New("lost must not be negative")
	case sender.SampleRate < 0 || sender.SampleRate > 1:
		return errors.New("sample_rate must be from 0 to 1")
	}
	sentAt, err := parseTime("sent_at", parsed.SentAt)
	through := sentAt
	if err == nil && parsed.Through != nil {
		through, err = parseTime("through", parsed.Through)
	}
	if err != nil {
		return err
	}
	sender.SentAt, sender.Through = toSeconds(sentAt), toSeconds(min(through, sentAt))
	batch.Sender, batch.SenderLine = sender, line
	return nil
}
