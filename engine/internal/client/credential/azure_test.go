package credential

import (
	"context"
	"errors"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
)

// A fixedToken fails while it is empty.
type fixedToken struct{ token string }

func (f *fixedToken) GetToken(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error) {
	if f.token == "" {
		return azcore.AccessToken{}, errors.New("unavailable")
	}
	return azcore.AccessToken{Token: f.token}, nil
}

func TestANamedIdentityThatHasWorkedIsNeverReplaced(t *testing.T) {
	identity := &fixedToken{}
	n := &namedIdentity{identity: identity, elsewhere: &fixedToken{"developer"}}
	for _, step := range [][2]string{{"", "developer"}, {"identity", "identity"}, {"", ""}} {
		identity.token = step[0]
		if got, _ := n.GetToken(t.Context(), policy.TokenRequestOptions{}); got.Token != step[1] {
			t.Errorf("got the token of %q, want %q", got.Token, step[1])
		}
	}
}
