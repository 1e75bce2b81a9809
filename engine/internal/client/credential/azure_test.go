package credential

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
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
	n := &namedIdentity{identity: identity, fallback: &fixedToken{"developer"}}
	for _, step := range [][2]string{{"", "developer"}, {"identity", "identity"}, {"", ""}} {
		identity.token = step[0]
		if got, _ := n.GetToken(t.Context(), policy.TokenRequestOptions{}); got.Token != step[1] {
			t.Errorf("got the token of %q, want %q", got.Token, step[1])
		}
	}
}

// An entra answers in place of the network, with the secret that it was sent as the token.
type entra struct{}

func (entra) Do(r *http.Request) (*http.Response, error) {
	const tenant = "https://login.microsoftonline.com/tenant"
	w := httptest.NewRecorder()
	err := json.NewEncoder(w).Encode(map[string]any{
		"tenant_discovery_endpoint": tenant + "/v2.0/.well-known/openid-configuration", "issuer": tenant + "/v2.0",
		"authorization_endpoint": tenant + "/oauth2/v2.0/authorize", "token_endpoint": tenant + "/oauth2/v2.0/token",
		"access_token": r.PostFormValue("client_secret"), "expires_in": 3600,
	})
	return w.Result(), err
}

func TestAPrincipalsSecretIsReadForEachToken(t *testing.T) {
	t.Setenv("AZURE_TENANT_ID", "tenant")
	t.Setenv("AZURE_CLIENT_ID", "client")
	principal := principalFromFile{filepath.Join(t.TempDir(), "secret"), azcore.ClientOptions{Transport: entra{}}}
	request := policy.TokenRequestOptions{Scopes: []string{"any"}}
	if _, err := principal.GetToken(t.Context(), request); err == nil || !strings.Contains(err.Error(), principal.file) {
		t.Errorf("a missing file gives %v", err)
	}
	for _, secret := range []string{"first", "second"} {
		if err := os.WriteFile(principal.file, []byte(secret+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := principal.GetToken(t.Context(), request); got.Token != secret {
			t.Errorf("it sent %q (%v), want %q", got.Token, err, secret)
		}
	}
}
