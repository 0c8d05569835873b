#include "store/blobs/s3/settings.h"
#include "store/blobs/s3/upload.h"
#include "store/blobs/s3/xml.h"
#include "tests/unit/unit.h"

#include <stdlib.h>

static struct arena arena;
static struct error err;

static int release_arena(__attribute__((unused)) void **state)
{
	arena_deinit(&arena);
	return 0;
}

static const char *url_of(const char *url, const char *endpoint, const char *region,
			  const char *key)
{
	struct s3_address address;
	if (!s3_address_parse(&arena, url, endpoint, region, &address, &err))
		return NULL;
	return s3_url(&arena, &address, key, key ? NULL : "uploads=");
}

TEST(aws_has_a_host_for_each_bucket)
{
	assert_string_equal(url_of("s3://dumps", NULL, "eu-west-1", "a/b"),
			    "https://dumps.s3.eu-west-1.amazonaws.com/a/b");
	assert_string_equal(url_of("s3://dumps/prod/", NULL, "us-east-1", NULL),
			    "https://dumps.s3.us-east-1.amazonaws.com/?uploads=");
	assert_string_equal(url_of("s3://dumps/prod/", NULL, "cn-north-1", "a"),
			    "https://dumps.s3.cn-north-1.amazonaws.com.cn/prod/a");
}

TEST(names_that_are_no_label_go_in_the_path)
{
	assert_string_equal(url_of("s3://my.dumps", NULL, "eu-west-1", "a"),
			    "https://s3.eu-west-1.amazonaws.com/my.dumps/a");
	assert_string_equal(url_of("s3://Old_Dumps", NULL, "us-east-1", NULL),
			    "https://s3.us-east-1.amazonaws.com/Old_Dumps?uploads=");
}

TEST(an_endpoint_takes_the_bucket_in_its_path)
{
	assert_string_equal(url_of("s3://dumps", "http://[::1]:9000/", "auto", "a"),
			    "http://[::1]:9000/dumps/a");
	assert_string_equal(url_of("s3://dumps/a b+%/\xc3\xa9?#~", "https://h/s3", "auto", "k"),
			    "https://h/s3/dumps/a%20b%2B%25/%C3%A9%3F%23~/k");
	assert_string_equal(s3_escape(&arena, "a/b=&c"), "a%2Fb%3D%26c");
}

TEST(senseless_addresses_are_refused_unquoted)
{
	const char *urls[] = { "",
			       "dumps",
			       "s3://",
			       "s3:///a",
			       "s3://..",
			       "http://dumps",
			       "s3://me:hunter2@dumps",
			       "s3://dumps//a",
			       "s3://dumps/a/../b",
			       "s3://dumps/.",
			       "s3://dumps/a\nb",
			       "s3://dumps/\xff",
			       arena_printf(&arena, "s3://dumps/%0901d", 0) };
	for (size_t i = 0; i < COUNT_OF(urls); i++) {
		assert_null(url_of(urls[i], NULL, "auto", "k"));
		assert_int_equal(err.code, ERR_INVALID);
		assert_null(strstr(err.message, "hunter2"));
	}
	const char *endpoints[] = { "",
				    "host:9000",
				    "ftp://host",
				    "http://",
				    "http:///a",
				    "http://me:hunter2@host",
				    "http://host?a",
				    "http://host/a#",
				    "http://host/.." };
	for (size_t i = 0; i < COUNT_OF(endpoints); i++) {
		assert_null(url_of("s3://dumps", endpoints[i], "auto", "k"));
		assert_null(strstr(err.message, "hunter2"));
	}
	assert_null(url_of("s3://dumps", NULL, "elsewhere.example/", "k"));
	assert_null(url_of("s3://dumps", NULL, "a:b", "k"));
}

static struct s3_address address_with(const char *name, const char *value, const char *endpoint)
{
	struct s3_settings settings = { 0 };
	setenv(name, value, 1);
	assert_true(s3_settings_read(&arena, "s3://dumps", endpoint, &settings, &err));
	return settings.address;
}

TEST(the_more_particular_setting_wins)
{
	const char *others[] = { "AWS_REGION",		"AWS_DEFAULT_REGION", "AWS_ENDPOINT_URL",
				 "AWS_ENDPOINT_URL_S3", "AWS_CA_BUNDLE",      "AWS_SESSION_TOKEN" };
	for (size_t i = 0; i < COUNT_OF(others); i++)
		unsetenv(others[i]);
	setenv("AWS_ACCESS_KEY_ID", "id", 1);
	assert_string_equal(address_with("AWS_SECRET_ACCESS_KEY", "s", NULL).region, "us-east-1");
	assert_string_equal(address_with("AWS_DEFAULT_REGION", "one", NULL).region, "one");
	assert_string_equal(address_with("AWS_REGION", "two", NULL).region, "two");
	assert_string_equal(address_with("AWS_REGION", "", NULL).region, "one");
	assert_string_equal(address_with("AWS_ENDPOINT_URL", "http://a", NULL).base,
			    "http://a/dumps");
	assert_string_equal(address_with("AWS_ENDPOINT_URL_S3", "http://b", NULL).base,
			    "http://b/dumps");
	assert_string_equal(address_with("AWS_REGION", "", "http://c").base, "http://c/dumps");
}

TEST(parts_keep_within_the_limits)
{
	const uint64_t sizes[] = { 0,	       16 * GIB,   160000 * MIB, 160000 * MIB + 1,
				   5120 * GIB, 50000 * GIB };
	for (size_t i = 0; i < COUNT_OF(sizes); i++) {
		uint64_t part = s3_part_size(sizes[i]);
		assert_in_range(part, 5 * MIB, 5 * GIB);
		assert_true(part * 10000 >= sizes[i]);
	}
	assert_int_equal(s3_part_size(50000 * GIB + 1), 0);
	assert_int_equal(s3_part_size(UINT64_MAX), 0);
}

static const char *text_in(const char *xml)
{
	return s3_xml_text(&arena, bytes_of_string(xml), "K");
}

TEST(entities_are_decoded_once)
{
	assert_string_equal(text_in("<K>&amp;lt;&lt;&gt;&quot;&apos; ;</K>"), "&lt;<>\"' ;");
	assert_string_equal(text_in("<K>&#34;&#xD;&#xe9;&#8364;&#x1F600;</K>"),
			    "\"\r\xc3\xa9\xe2\x82\xac\xf0\x9f\x98\x80");
	assert_string_equal(text_in("<K>a<!-- </K> --><![CDATA[&</K>]]></K>"), "a&</K>");
	const char *bad[] = { "&",
			      "&amp",
			      "&;",
			      "&#;",
			      "&#x;",
			      "&own;",
			      "&#0;",
			      "&#xd800;",
			      "&#x110000;",
			      "&#-1;",
			      "&#18446744073709551681;",
			      "<i/>" };
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		assert_null(text_in(arena_printf(&arena, "<K>%s</K>", bad[i])));
}

TEST(only_whole_children_are_found)
{
	assert_string_equal(text_in("<O><K>deep</K></O><Ks>no</Ks> <K a='>' b=\"/\">yes</K >"),
			    "yes");
	assert_string_equal(text_in("<?xml version='1.0'?><K/>"), "");
	assert_null(text_in("<O><K>deep</K></O>"));
	assert_null(text_in("<K>a</J>"));
	assert_null(text_in("</O><K>a</K>"));
	assert_null(text_in("<!DOCTYPE K [<!ENTITY a 'b'>]><K>a</K>"));
}

TEST(a_document_that_is_cut_has_no_root)
{
	struct bytes whole = BYTES(" <?xml?><R x='1'><C><K>a</K></C><!--c--><C/><![CDATA[]]></R>");
	for (size_t size = 1; size <= whole.size; size++) {
		struct bytes cut = { arena_copy(&arena, whole.data, size), size }, root, child;
		assert_int_equal(s3_xml_next(&cut, "R", &root), size == whole.size);
		if (size < whole.size)
			continue;
		size_t count = 0;
		while (s3_xml_next(&root, "C", &child))
			count++;
		assert_int_equal(count, 2);
	}
}

TEST(escaped_text_comes_back)
{
	struct buffer xml = { 0 };
	buffer_text(&xml, "<K>");
	s3_xml_append_escaped(&xml, "\"</K>&amp;'");
	buffer_text(&xml, "</K>");
	assert_string_equal(text_in(buffer_string(&xml)), "\"</K>&amp;'");
	buffer_deinit(&xml);
}

TEST(numbers_do_not_wrap)
{
	uint64_t value = 0;
	assert_true(s3_parse_number(BYTES("18446744073709551615"), &value));
	assert_int_equal(value, UINT64_MAX);
	const char *bad[] = { "", "18446744073709551616", "-1", "+1", "1 ", "0x1" };
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		assert_false(s3_parse_number(bytes_of_string(bad[i]), &value));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(aws_has_a_host_for_each_bucket),
		cmocka_unit_test(names_that_are_no_label_go_in_the_path),
		cmocka_unit_test(an_endpoint_takes_the_bucket_in_its_path),
		cmocka_unit_test(senseless_addresses_are_refused_unquoted),
		cmocka_unit_test(the_more_particular_setting_wins),
		cmocka_unit_test(parts_keep_within_the_limits),
		cmocka_unit_test(entities_are_decoded_once),
		cmocka_unit_test(only_whole_children_are_found),
		cmocka_unit_test(a_document_that_is_cut_has_no_root),
		cmocka_unit_test(escaped_text_comes_back),
		cmocka_unit_test(numbers_do_not_wrap),
	};
	return cmocka_run_group_tests(tests, NULL, release_arena);
}
