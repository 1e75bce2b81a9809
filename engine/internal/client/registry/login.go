package registry

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"golang.org/x/sync/singleflight"

	"evsnow/config"
	"evsnow/engine/internal/client/credential"
	"evsnow/engine/internal/flow"
)

// A login adds the credentials to requests.
type login struct {
	settings config.Registry
	secrets  credential.Secrets
	// about says in a few words how it logs in, and advice what to check if it is refused.
	about, advice string

	// token is nil for a basic login, or none. Only one call of it runs at a time.
	token     func() (string, error)
	tokens    singleflight.Group
	isRefused atomic.Bool
}

func newLogin(secrets credential.Secrets, settings config.Registry, hub *config.EventHub) (l *login, err error) {
	l = &login{settings: settings, secrets: secrets}
	switch {
	case settings.OAuthToken != "":
		l.about, l.advice = "with oauth_token", "Check registry.oauth_token, which may have expired"
		l.token = func() (string, error) { return secrets.Read("oauth_token", settings.OAuthToken) }
	case settings.OAuthTokenURL != "":
		l.about, l.advice = "as the client "+settings.OAuthClientID, "Check registry.oauth_client_id and registry.oauth_scopes"
		l.token = l.oauthTokens()
	case settings.Kind == "azure" && hub != nil:
		l.about, l.advice = "with the hub's Azure credential", "Check that the Azure credential is of the namespace's tenant"
		l.token, err = entraTokens(secrets.Config, hub, settings.OAuthScopes)
	case settings.Username != "":
		l.about, l.advice = "as "+settings.Username, "Check registry.username and its password; on Confluent Cloud, "+
			"they are an API key of the registry and not of the cluster"
	default:
		l.about, l.advice = "with no login", "Set registry.username and its password, or the registry's oauth settings"
	}
	switch {
	case settings.Kind == "azure":
		l.advice += ". The identity needs the role Schema Registry Reader"
	case l.token != nil:
		l.advice += ". Confluent Cloud also needs registry.logical_cluster and registry.identity_pool_id"
	}
	return l, err
}

func (l *login) addTo(req *http.Request) error {
	if l.token == nil {
		password, err := l.secrets.Read("password", l.settings.Password)
		if l.settings.Username != "" {
			req.SetBasicAuth(l.settings.Username, password)
		}
		return err
	}
	// A request can end while the token's own is still running.
	select {
	case result := <-l.tokens.DoChan("", func() (any, error) { return l.token() }):
		if result.Err != nil {
			return result.Err
		}
		req.Header.Set("Authorization", "Bearer "+result.Val.(string))
	case <-req.Context().Done():
		return req.Context().Err()
	}
	if l.settings.Kind != "azure" {
		setIfAny(req.Header, "target-sr-cluster", l.settings.LogicalCluster)
		setIfAny(req.Header, "Confluent-Identity-Pool-Id", l.settings.IdentityPoolID)
	}
	return nil
}

func setIfAny(header http.Header, name, value string) {
	if value != "" {
		header.Set(name, value)
	}
}

// forgetToken makes the next request ask oauth_token_url again. A token that was revoked would be kept until it expired, perhaps never.
func (l *login) forgetToken() { l.isRefused.Store(true) }

func (l *login) oauthTokens() func() (string, error) {
	var next func() (string, error)
	return func() (string, error) {
		if l.isRefused.Swap(false) || next == nil {
			fresh, err := credential.BearerWithRedirects(l.secrets, l.settings.OAuth, stayAtOrigin)
			if err != nil {
				return "", &flow.Error{Reaction: flow.Retry, What: "ca_file cannot be used", Next: "Put the file back", Err: err}
			}
			next = fresh
		}
		token, err := next()
		if e, ok := errors.AsType[*flow.Error](err); ok {
			// The source itself may have settings of the same names.
			err = &flow.Error{Reaction: flow.Retry, What: "the schema registry's " + e.What, Next: e.Next, Err: e.Err}
		}
		return token, err
	}
}

// entraTokens does not use the hub's connection string, which the registry does not take.
func entraTokens(cfg *config.Config, hub *config.EventHub, scopes []string) (_ func() (string, error), err error) {
	var entra azcore.TokenCredential
	if hub.CredentialMode == "azure_cli" {
		entra, err = credential.AzureCLI()
	} else {
		entra, err = credential.AzureDefault(cfg, hub.ManagedIdentityClientID)
	}
	return func() (string, error) {
		// The credential has a timeout of its own.
		token, err := entra.GetToken(context.Background(), policy.TokenRequestOptions{Scopes: scopes})
		if err != nil {
			return "", &flow.Error{
				Reaction: flow.Retry, What: "no Azure credential could give a token for the schema registry", Err: err,
				Next: "Run az login, or set the registry's oauth settings. A connection string is not enough for the registry",
			}
		}
		return token.Token, nil
	}, err
}
