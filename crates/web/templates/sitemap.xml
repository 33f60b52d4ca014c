<?xml version="1.0" encoding="UTF-8"?>
<{{ element }} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">
{%- for url in urls %}
<{{ item }}><loc>{{ url }}</loc></{{ item }}>
{%- endfor %}
</{{ element }}>
