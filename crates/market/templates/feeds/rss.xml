<?xml version="1.0" encoding="UTF-8"?>
<rss version="2.0" xmlns:atom="http://www.w3.org/2005/Atom">
  <channel>
    <title>{{ self::well_formed(feed.title) }}</title>
    <link>{{ feed.page }}</link>
    <atom:link href="{{ feed.url }}" rel="self" type="application/rss+xml" />
    <description>{{ DESCRIPTION }}</description>
    <language>en</language>
    <lastBuildDate>{{ self::rss_date(feed.updated) }}</lastBuildDate>
    <ttl>1</ttl>
    {%- for entry in feed.entries %}
{{ entry|safe }}
    {%- endfor %}
  </channel>
</rss>
