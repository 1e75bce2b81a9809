// Package credential gets tokens for the services: from Azure, or from an OAuth server.
package credential

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"evsnow/config"
	"evsnow/engine/internal/flow"
)

// Bearer returns the function that gives a token which has not expired.
func Bearer(secrets Secrets, settings config.OAuth) (func() (string, error), error) {
	return BearerWithRedirects(secrets, settings, nil)
}

// A tokenFunc is an [oauth2.TokenSource].
type tokenFunc func() (*oauth2.Token, error)

func (f tokenFunc) Token() (*oauth2.Token, error) { return f() }

// BearerWithRedirects is [Bearer] with an [http.Client]'s CheckRedirect. A redirect can carry the client's secret to another host.
func BearerWithRedirects(
	secrets Secrets, settings config.OAuth, check func(*http.Request, []*http.Request) error,
) (func() (string, error), error) {
	if settings.OAuthToken != "" {
		return func() (string, error) { return secrets.Read("oauth_token", settings.OAuthToken) }, nil
	}
	trust, err := secrets.Config.ClientTLS(config.TLS{})
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: trust, DisableKeepAlives: true}
	client := &http.Client{Timeout: 15 * time.Second, Transport: transport, CheckRedirect: check}
	tokens := oauth2.ReuseTokenSource(nil, tokenFunc(func() (*oauth2.Token, error) {
		secret, err := secrets.Read("oauth_client_secret", settings.OAuthClientSecret)
		if err != nil {
			return nil, err
		}
		request := clientcredentials.Config{
			TokenURL: settings.OAuthTokenURL, Scopes: settings.OAuthScopes, ClientID: settings.OAuthClientID, ClientSecret: secret,
		}
		return request.Token(context.WithValue(context.Background(), oauth2.HTTPClient, client))
	}))
	return func() (string, error) {
		token, err := tokens.Token()
		if err == nil {
			return token.AccessToken, nil
		}
		if _, isExplained := errors.AsType[*flow.Error](err); isExplained {
			return "", err
		}
		e := &flow.Error{
			Reaction: flow.Retry, What: "oauth_token_url gives no token",
			Next: "If this lasts, check it and the network", Err: err,
		}
		if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
			// Leave out the body, which may repeat the secret that was sent.
			e.Err = errors.New(strings.TrimSpace(refusal.Response.Status + " " + refusal.ErrorCode))
			status := refusal.Response.StatusCode
			if status < 500 && status != http.StatusTooManyRequests && status != http.StatusRequestTimeout {
				e.Reaction = flow.Fail
				e.What = "oauth_token_url refused the client"
				e.Next = "Check oauth_client_id, oauth_client_secret and oauth_scopes"
			}
		}
		return "", e
	}, err
}
