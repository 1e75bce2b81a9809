package snow

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/google/uuid"
)

const (
	minKeyBits = 2048
	// jwtFreshness is how far from now a JWT's issue time may be. The service
	// can refuse anything older but often does not; the stand-in always does.
	jwtFreshness = time.Minute
)

// credential is a kind of bearer token, spelled as in the token type header.
type credential string

const (
	keyPairJWT  credential = "KEYPAIR_JWT"
	scopedToken credential = "OAUTH"
	accessToken credential = "PROGRAMMATIC_ACCESS_TOKEN"

	tokenTypeHeader = "X-Snowflake-Authorization-Token-Type"
)

// defaultRole stands for the role that applies when a client names none.
const defaultRole = ""

// authority checks credentials and issues scoped tokens. Those are signed
// rather than remembered, so issuing any number of them costs no memory.
type authority struct {
	subject        string
	key            atomic.Pointer[userKey]
	identityKey    *rsa.PublicKey
	containerToken atomic.Pointer[string]
	// blocked says that a network policy refuses every login.
	blocked    atomic.Bool
	user       string
	roles      []string
	pat        string
	tokenLife  time.Duration
	secret     []byte
	generation atomic.Int64 // scoped tokens of earlier ones have expired
}

func newAuthority(opts Options) (*authority, error) {
	a := &authority{
		subject:     strings.ToUpper(opts.Account + "." + opts.User),
		identityKey: opts.IdentityKey,
		user:        opts.User,
		roles:       slices.Clone(opts.Roles),
		pat:         rand.Text(),
		tokenLife:   cmp.Or(opts.TokenLife, time.Hour),
		secret:      []byte(rand.Text() + rand.Text()),
	}
	if opts.PublicKey == nil {
		return a, nil
	}
	return a, a.setKey(opts.PublicKey)
}

type userKey struct {
	public *rsa.PublicKey
	issuer string
}

func (a *authority) setKey(public *rsa.PublicKey) error {
	if bits := public.N.BitLen(); bits < minKeyBits {
		return fmt.Errorf("the public key has %d bits; Snowflake needs at least %d", bits, minKeyBits)
	}
	der, err := x509.MarshalPKIXPublicKey(public)
	if err != nil {
		return fmt.Errorf("fingerprint the public key: %w", err)
	}
	fingerprint := sha256.Sum256(der)
	a.key.Store(&userKey{public, a.subject + ".SHA256:" + base64.StdEncoding.EncodeToString(fingerprint[:])})
	return nil
}

// SetPublicKey replaces the user's key. Sessions and tokens that the old one got stay valid.
func (s *Server) SetPublicKey(public *rsa.PublicKey) error { return s.auth.setKey(public) }

// BlockAddress makes a network policy refuse every login.
func (s *Server) BlockAddress() { s.auth.blocked.Store(true) }

func (a *authority) checkAddress() error {
	if a.blocked.Load() {
		return refuse(http.StatusUnauthorized, "390422",
			"Incoming request with IP/Token 127.0.0.1 is not allowed to access Snowflake. Contact your account administrator.")
	}
	return nil
}

// IssuePAT returns a programmatic access token that the server accepts.
func (s *Server) IssuePAT() string { return s.auth.pat }

// ExpireTokens is the passing of an hour: every scoped token gets 401, and every SQL session must be renewed.
func (s *Server) ExpireTokens() { s.auth.generation.Add(1) }

// authenticate checks a request's bearer token and returns the role it acts as.
// The token type header is optional, but is believed when present.
func (a *authority) authenticate(header http.Header, allowed ...credential) (role string, err error) {
	if err := a.checkAddress(); err != nil {
		return "", err
	}
	scheme, token, _ := strings.Cut(header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") || token == "" {
		return "", badToken("The Authorization header holds no bearer token.")
	}
	kind := credential(header.Get(tokenTypeHeader))
	if kind == "" {
		kind = a.guessKind(token)
	}
	switch {
	case !slices.Contains(allowed, kind):
		return "", badToken("A token of type %s is not accepted on this request.", kind)
	case kind == scopedToken:
		return a.checkScoped(token)
	case kind == accessToken:
		return defaultRole, a.checkPAT(token)
	default:
		return defaultRole, a.checkJWT(token)
	}
}

func (a *authority) guessKind(token string) credential {
	parsed, _, err := jwt.NewParser().ParseUnverified(token, jwt.MapClaims{})
	switch {
	case err != nil:
		return accessToken
	case parsed.Header["kid"] == scopedKeyID:
		return scopedToken
	default:
		return keyPairJWT
	}
}

func (a *authority) mayStream(role string) bool {
	return role == defaultRole || len(a.roles) == 0 ||
		slices.ContainsFunc(a.roles, func(allowed string) bool { return strings.EqualFold(allowed, role) })
}

func badToken(format string, args ...any) *apiError {
	return refuse(http.StatusUnauthorized, codeBadToken, format, args...)
}

func (a *authority) checkPAT(token string) error {
	if token != a.pat {
		return badToken("Programmatic access token is invalid.")
	}
	return nil
}

// RenewContainerToken returns the token that Snowpark Container Services writes into a container. The last one has then expired.
func (s *Server) RenewContainerToken() string {
	token := rand.Text()
	s.auth.containerToken.Store(&token)
	return token
}

func (a *authority) checkContainer(token string) error {
	if valid := a.containerToken.Load(); valid == nil || token != *valid {
		return badToken("Invalid OAuth access token.")
	}
	return nil
}

func (a *authority) checkIdentity(provider, token string) error {
	if provider != "OIDC" || a.identityKey == nil {
		return badToken("No user has a workload identity from %s.", provider)
	}
	_, err := jwt.Parse(token, func(*jwt.Token) (any, error) { return a.identityKey, nil },
		jwt.WithValidMethods([]string{"RS256"}), jwt.WithAudience("snowflakecomputing.com"),
		jwt.WithSubject(a.user), jwt.WithExpirationRequired())
	return err
}

func (a *authority) checkJWT(token string) error {
	cause := a.verifyJWT(token)
	if cause == nil {
		return nil
	}
	refused := refuse(http.StatusUnauthorized, codeBadJWT, "JWT token is invalid. [%s]", uuid.NewString())
	refused.header.Set(causeHeader, cause.Error())
	return refused
}

func (a *authority) verifyJWT(token string) error {
	key := a.key.Load()
	if key == nil {
		return errors.New("the user has no public key")
	}
	// The library's own validation cannot read times in milliseconds.
	claims := jwt.MapClaims{}
	_, err := jwt.ParseWithClaims(token, claims, func(*jwt.Token) (any, error) { return key.public, nil },
		jwt.WithValidMethods([]string{"RS256"}), jwt.WithJSONNumber(), jwt.WithoutClaimsValidation())
	if err != nil {
		return err
	}
	issued, hasIssued := claimTime(claims["iat"])
	expires, hasExpires := claimTime(claims["exp"])
	switch {
	case claims["sub"] != a.subject:
		return fmt.Errorf("sub is not %s", a.subject)
	case claims["iss"] != key.issuer:
		return fmt.Errorf("iss is not %s", key.issuer)
	case !hasIssued || !hasExpires:
		return errors.New("iat and exp must both be integers")
	case time.Since(issued).Abs() > jwtFreshness:
		return fmt.Errorf("iat is more than %v from now", jwtFreshness)
	case !time.Now().Before(expires):
		return errors.New("exp has passed")
	}
	return nil
}

// claimTime reads a time given in either seconds or milliseconds.
func claimTime(claim any) (time.Time, bool) {
	const firstMillisecond = 100_000_000_000 // 1973 in milliseconds, 5138 in seconds
	number, _ := claim.(json.Number)
	n, err := number.Int64()
	if n >= firstMillisecond {
		return time.UnixMilli(n), err == nil
	}
	return time.Unix(n, 0), err == nil
}

// scopedKeyID marks the JWTs that the stand-in signed itself.
const scopedKeyID = "scoped"

type scopedClaims struct {
	jwt.RegisteredClaims
	Role       string `json:"role,omitempty"`
	Generation int64  `json:"gen"`
}

func (a *authority) issueScoped(role string, life time.Duration) (string, error) {
	now := time.Now()
	token := jwt.NewWithClaims(jwt.SigningMethodHS256, scopedClaims{
		RegisteredClaims: jwt.RegisteredClaims{
			ID:       uuid.NewString(),
			Subject:  a.subject,
			IssuedAt: jwt.NewNumericDate(now),
			// The date is cut to whole seconds, which must not shorten a short life.
			ExpiresAt: jwt.NewNumericDate(now.Add(life + time.Second - 1)),
		},
		Role:       role,
		Generation: a.generation.Load(),
	})
	token.Header["kid"] = scopedKeyID
	return token.SignedString(a.secret)
}

func (a *authority) checkScoped(token string) (role string, err error) {
	var claims scopedClaims
	_, err = jwt.ParseWithClaims(token, &claims, func(*jwt.Token) (any, error) { return a.secret, nil },
		jwt.WithValidMethods([]string{"HS256"}))
	if err != nil || claims.Generation != a.generation.Load() {
		return "", badToken("OAuth access token is invalid or has expired.")
	}
	return claims.Role, nil
}
