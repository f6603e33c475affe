package secret_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/shadowd/shadowd/shadow/secret"
)

func Example() {
	key, _ := secret.New("a secret of sixteen characters or more")
	id, _ := key.OpenID(key.SealID("uid_123"))
	fmt.Println(id, key.Digest("uid_123"))
	// Output: uid_123 e247d606ae4b1063
}

func TestAnotherSecretOpensNothing(t *testing.T) {
	ours, theirs := secret.Random(), secret.Random()
	if _, err := theirs.OpenID(ours.SealID("uid")); !errors.Is(err, secret.ErrOtherSecret) {
		t.Errorf("got %v", err)
	}
	if ours.Digest("uid") == theirs.Digest("uid") {
		t.Error("the digest does not depend on the secret")
	}
	if ours.Digest("ab", "c") == ours.Digest("a", "bc") {
		t.Error("the digest loses the boundary between parts")
	}
	if _, err := secret.New("short"); err == nil {
		t.Error("a short secret was accepted")
	}
}
