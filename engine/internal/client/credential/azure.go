package credential

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"evsnow/config"
	"evsnow/engine/internal/client/transport"
)

// AzureCLI uses the login of the az command.
func AzureCLI() (azcore.TokenCredential, error) {
	cli, err := azidentity.NewAzureCLICredential(nil)
	return &cachedCredential{inner: cli}, err
}

// AzureDefault tries Azure's usual chain: environment, workload identity, managed identity, then developer tools.
// With a client ID, it tries that identity first, and never another one of this machine or pod.
func AzureDefault(cfg *config.Config, clientID string) (azcore.TokenCredential, error) {
	var options azcore.ClientOptions
	if cfg.CAFile != "" {
		trust, err := cfg.ClientTLS(config.TLS{})
		if err != nil {
			return nil, err
		}
		options.Transport = &http.Client{Transport: transport.New(trust)}
	}
	if file := os.Getenv("AZURE_CLIENT_SECRET_FILE"); file != "" && clientID == "" {
		return &cachedCredential{inner: principalFromFile{file, options}}, nil
	}
	if clientID == "" {
		chain, err := azidentity.NewDefaultAzureCredential(&azidentity.DefaultAzureCredentialOptions{ClientOptions: options})
		return &cachedCredential{inner: chain}, err
	}
	// The default chain takes a client ID only from the environment, where it could not differ by hub.
	if os.Getenv("AZURE_FEDERATED_TOKEN_FILE") != "" {
		pod, err := azidentity.NewWorkloadIdentityCredential(&azidentity.WorkloadIdentityCredentialOptions{
			ClientOptions: options, ClientID: clientID,
		})
		return &cachedCredential{inner: pod}, err
	}
	identity, err := azidentity.NewManagedIdentityCredential(&azidentity.ManagedIdentityCredentialOptions{ID: azidentity.ClientID(clientID)})
	if err != nil {
		return nil, err
	}
	fallback, err := withoutManagedIdentity(options)
	return &cachedCredential{inner: &namedIdentity{identity: identity, fallback: fallback}}, err
}

// A principalFromFile is the service principal of Azure's usual variables, whose secret is read from a file for each token.
type principalFromFile struct {
	file    string
	options azcore.ClientOptions
}

func (p principalFromFile) GetToken(ctx context.Context, request policy.TokenRequestOptions) (azcore.AccessToken, error) {
	secret, err := os.ReadFile(p.file)
	if err != nil {
		if !filepath.IsAbs(p.file) {
			err = errors.Unwrap(err) // The name is left out, since it may be the secret, set in the wrong variable.
		}
		return azcore.AccessToken{}, fmt.Errorf("AZURE_CLIENT_SECRET_FILE: %w", err)
	}
	principal, err := azidentity.NewClientSecretCredential(os.Getenv("AZURE_TENANT_ID"), os.Getenv("AZURE_CLIENT_ID"),
		strings.TrimSpace(string(secret)), &azidentity.ClientSecretCredentialOptions{ClientOptions: p.options})
	if err != nil {
		return azcore.AccessToken{}, err
	}
	return principal.GetToken(ctx, request)
}

// withoutManagedIdentity is the rest of the usual chain.
func withoutManagedIdentity(options azcore.ClientOptions) (azcore.TokenCredential, error) {
	// It fails unless the variables of a service principal are set.
	if principal, err := azidentity.NewEnvironmentCredential(&azidentity.EnvironmentCredentialOptions{ClientOptions: options}); err == nil {
		return principal, nil
	}
	cli, err := azidentity.NewAzureCLICredential(nil)
	if err != nil {
		return nil, err
	}
	developer, err := azidentity.NewAzureDeveloperCLICredential(nil)
	if err != nil {
		return nil, err
	}
	return azidentity.NewChainedTokenCredential([]azcore.TokenCredential{cli, developer}, nil)
}

// A namedIdentity lets the same settings work outside Azure, where a managed identity times out instead of
// reporting that it is unavailable. Once the identity has given a token, nothing else is tried.
type namedIdentity struct {
	identity, fallback azcore.TokenCredential
	inAzure            atomic.Bool
}

func (n *namedIdentity) GetToken(ctx context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	if n.inAzure.Load() {
		return n.identity.GetToken(ctx, options)
	}
	brief, cancel := context.WithTimeout(ctx, tokenTimeout/3)
	defer cancel()
	token, err := n.identity.GetToken(brief, options)
	if err == nil {
		n.inAzure.Store(true)
		return token, nil
	}
	token, failed := n.fallback.GetToken(ctx, options)
	if failed != nil {
		return token, errors.Join(err, failed)
	}
	return token, nil
}

const (
	// tokenTimeout is as long as an Event Hubs request may take.
	tokenTimeout = 15 * time.Second
	// renewAhead is more than the ten minutes ahead at which the SDK asks for a link's next token.
	renewAhead = 11 * time.Minute
	// A credential may hand back the same token until it is nearly over, so it is not asked more often than this.
	minTokenAge = 30 * time.Second
)

// cachedCredential keeps a token. The SDK asks for one with every management
// request and every link, and the CLI credential starts a program each time.
type cachedCredential struct {
	inner azcore.TokenCredential

	mu      sync.Mutex
	token   azcore.AccessToken
	fetched time.Time
}

// LoginError is a credential's failure, as opposed to the hub's refusal of its token.
type LoginError struct{ error }

func (c *cachedCredential) GetToken(ctx context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	left := time.Until(c.token.ExpiresOn)
	if left > renewAhead || (left > 0 && time.Since(c.fetched) < minTokenAge) {
		return c.token, nil
	}
	// The SDK passes no deadline of its own.
	ctx, cancel := context.WithTimeout(ctx, tokenTimeout-time.Second)
	defer cancel()
	token, err := c.inner.GetToken(ctx, options)
	c.fetched = time.Now()
	if err == nil {
		c.token = token
	} else if time.Until(c.token.ExpiresOn) <= 0 {
		return token, LoginError{err}
	}
	return c.token, nil
}

// NonRetriable keeps the SDK from wrapping this error in one that hides it.
func (LoginError) NonRetriable() {}

// An AzureSource is one place where a login to Azure could come from.
type AzureSource struct {
	Name  string
	Found bool
	// Detail is for one that is found, and Fix for one that is not.
	Detail, Fix string
}

// AzureSources says which logins this machine seems to have. It asks none of them for a token.
func AzureSources(cfg *config.Config) []AzureSource {
	_, noCLI := exec.LookPath("az")
	hasPrincipal := os.Getenv("AZURE_CLIENT_ID") != "" && os.Getenv("AZURE_TENANT_ID") != ""
	return []AzureSource{
		{"connection string", cfg.EventHubDefaults.ConnectionString != "", "is set", "Set AZURE_EVENTHUB_CONNECTION_STRING"},
		{"service principal", hasPrincipal, "is set", "Set AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET"},
		{"Azure CLI", noCLI == nil, "is installed", "Install it, and run az login"},
	}
}
