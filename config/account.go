package config

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// An Account is a Snowflake account, in the two forms that a login needs.
//
// Deprecated: This is for evsnow's own use; read Connection.Account and Connection.URL.
type Account struct {
	// ID is the account as a JWT names it.
	ID  string
	URL *url.URL
}

// Address returns the account that the connection names.
//
// Deprecated: This is for evsnow's own use; read Connection.Account and Connection.URL.
func (c *Connection) Address() (Account, error) {
	account, err := parseAccount(c.Account)
	if err == nil && c.URL != "" {
		account.URL, err = parseServiceURL(c.URL)
	}
	return account, err
}

var (
	accountSyntax = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]*(\.[a-z0-9_-]+)*$`)
	accountHost   = regexp.MustCompile(`^(?:https?://|jdbc:snowflake://)?(.+?)(\.snowflakecomputing\.(?:com|cn))(?::443)?(?:[/?#].*)?$`)
	// The web interface has /organization/account, or for older accounts /region/locator.
	snowsightURL = regexp.MustCompile(`^(?:https://)?app\.snowflake(\.com|\.cn)/([^/#]+)/([^/?#]+)`)
	// Over a private link, the web interface has a host of its own.
	privateSnowsight = regexp.MustCompile(`^app-([^.]+-[^.]+\.privatelink)$`)
	// namesNoHost matches the region IDs of CURRENT_REGION, and the addresses of Snowsight that name no account.
	namesNoHost = regexp.MustCompile(`(^|\.)(aws|azure|gcp)_[a-z0-9_]+\.|\.(aws|azure|gcp)_[a-z0-9_]+$|^(https://)?app\.`)
	awsRegion   = regexp.MustCompile(`^([a-z]{2}-[a-z]+-\d)(?:\.aws)?$`)
)

// hostRegion returns a locator's region as its host has it. Oregon has none, and AWS's other early regions have no cloud after them.
func hostRegion(region string) string {
	switch m := awsRegion.FindStringSubmatch(region); {
	case m == nil:
		return region
	case m[1] == "us-west-2":
		return ""
	case slices.Contains([]string{"us-east-1", "eu-west-1", "eu-central-1", "ap-southeast-1", "ap-southeast-2"}, m[1]):
		return m[1]
	default:
		return m[1] + ".aws"
	}
}

func parseAccount(text string) (Account, error) {
	name, domain := strings.ToLower(text), ".snowflakecomputing.com"
	if m := accountHost.FindStringSubmatch(name); m != nil {
		name, domain = privateSnowsight.ReplaceAllString(m[1], "$1"), m[2]
	} else if m := snowsightURL.FindStringSubmatch(name); m != nil {
		name, domain = m[2]+"-"+m[3], ".snowflakecomputing"+m[1]
		if strings.ContainsAny(m[2], "-.") {
			name = m[3] + "." + m[2]
		}
	}
	if !accountSyntax.MatchString(name) || namesNoHost.MatchString(name) {
		return Account{}, fmt.Errorf("%q is not an account; write it as myorg-myaccount, or paste its URL. "+
			"This gives it: SELECT CURRENT_ORGANIZATION_NAME() || '-' || CURRENT_ACCOUNT_NAME()", text)
	}
	id, rest, _ := strings.Cut(name, ".")
	name = strings.TrimSuffix(id+"."+hostRegion(rest), ".")
	switch {
	case rest == "global":
		if i := strings.LastIndex(id, "-"); i > 0 {
			id = id[:i]
		}
	case rest != "" && rest != "privatelink" && !strings.ContainsAny(rest, "-."):
		// Every region has a hyphen or a cloud after it, so this is SQL's ORG.ACCOUNT.
		return Account{}, fmt.Errorf("outside SQL an account has a hyphen, not a dot; write %q", id+"-"+rest)
	case strings.HasPrefix(rest, "cn-"):
		domain = ".snowflakecomputing.cn"
	}
	// Certificates do not cover names with underscores; the hyphen form always exists.
	return Account{ID: strings.ToUpper(id), URL: &url.URL{Scheme: "https", Host: strings.ReplaceAll(name, "_", "-") + domain}}, nil
}

func parseServiceURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Hostname() == "" || u.User != nil || (u.Scheme != "https" && u.Scheme != "http"):
		return nil, errors.New("write a URL such as https://host or https://host:port")
	case u.Scheme == "http" && !isLoopback(u.Hostname()):
		return nil, fmt.Errorf("http:// would send credentials unencrypted, so it is only for this machine; write \"https://%s\"", u.Host)
	}
	return &url.URL{Scheme: u.Scheme, Host: u.Host}, nil
}

func isLoopback(host string) bool {
	address, _ := netip.ParseAddr(host)
	return address.IsLoopback() || host == "localhost"
}
